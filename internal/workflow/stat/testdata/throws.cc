// Of 30 calls of shop::check, 10 throw, through shop::middle into shop::guard, which returns from its handler.
#include <cstdio>
#include <stdexcept>

#define PROBED __attribute__((noinline, noipa))

namespace shop {
PROBED int check(int i)
{
	if (i % 3 == 0)
		throw std::runtime_error("no");
	return i;
}

PROBED int middle(int i) { return check(i) + 1; }

PROBED int guard(int i)
{
	try {
		return middle(i);
	} catch (const std::exception &) {
		return -1;
	}
}

PROBED int price(int i) { return i; }
PROBED int price(double d) { return d; }
}

int main()
{
	int caught = 0;

	for (int i = 0; i < 30; i++)
		caught += shop::guard(shop::price(i) + shop::price(0.0)) < 0;
	std::puts(caught == 10 ? "ok" : "wrong");
}
