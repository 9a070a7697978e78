#include "common.h"

volatile int before = 3, amount = 20;

static __noinline int helper(void)
{
	return amount * 2;
}

int choose(void)
{
	return helper();
}
