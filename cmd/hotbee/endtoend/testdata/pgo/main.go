// Pgo spends its time in two calls, one of them from a function that is inlined.
package main

var modulus uint64 = 1000003

//go:noinline
func step(x uint64) uint64 {
	for range 1000 {
		x = (x*7 + 1) % modulus
	}
	return x
}

//go:noinline
func first(x uint64) uint64 {
	return step(x)
}

func second(x uint64) uint64 {
	x++
	return step(x)
}

func main() {
	var x uint64
	for range 10000 {
		x = second(first(x))
	}
	println(x)
}
