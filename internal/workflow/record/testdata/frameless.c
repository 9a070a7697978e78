// Spends its time in outer > middle > leaf, none of which keeps a frame pointer.

#define FRAMELESS __attribute__((noinline, optimize("omit-frame-pointer")))

static volatile unsigned long sink;

FRAMELESS void leaf(void)
{
	for (int i = 0; i < 1000000; i++)
		sink += i;
}

FRAMELESS void middle(void)
{
	leaf();
	sink++;
}

FRAMELESS void outer(void)
{
	middle();
	sink++;
}

int main(void)
{
	for (int i = 0; i < 40; i++)
		outer();
	return 0;
}
