/* Run in a mount namespace of its own, it writes a perf map in a private /tmp, says so, and waits. */
#include <stdio.h>
#include <sys/mount.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	char name[64];
	FILE *map;

	snprintf(name, sizeof name, "/tmp/perf-%d.map", getpid());
	if (getpid() != 1 || unlink(argv[0]) || mount("none", "/tmp", "tmpfs", 0, NULL) || !(map = fopen(name, "w")))
		return 1;
	fputs("1000 10 jitted\n", map);
	fclose(map);
	puts("ready");
	fflush(stdout);
	return pause();
}
