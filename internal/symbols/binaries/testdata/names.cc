// Names whose demangling perf shortens.
extern int elsewhere(int);
volatile int sink;

namespace shop {
template <typename T, int N> struct Basket {
	T items[N];
	Basket() { sink = N; }
	T &operator[](int i) { return items[i]; }
	template <typename F> T sum(F weigh) const { return weigh(items[0]); }
};

inline __attribute__((always_inline)) int tax(int net) { return sink = net / 5; }
int price(int n) { return tax(n) + elsewhere(n); }
int price(double n) { return int(n) * sink; }

namespace {
int hidden(int n) { return n + sink; }
}

int checkout(int n)
{
	Basket<long, 3> basket;
	basket[0] = hidden(n);
	return basket.sum([n](long item) { return item * n; });
}
}
