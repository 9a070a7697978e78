// Its lines are said to be of a file that does not exist, so the object has their numbers and no text.
#line 1 "absent.c"
__attribute__((section("xdp"), used)) int NAME(void *context)
{
	return 2;
}
