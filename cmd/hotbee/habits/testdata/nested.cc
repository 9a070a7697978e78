// Three functions with mangled names, of which one has two callers.
namespace work {
volatile unsigned long sink;

void leaf(int n)
{
	for (int i = 0; i < n; i++)
		sink += i;
}

void middle(int n)
{
	leaf(n);
	for (int i = 0; i < n; i++)
		sink ^= i;
}
}

int main()
{
	for (int i = 0; i < 20; i++) {
		work::middle(1000000);
		work::leaf(2000000);
	}
}
