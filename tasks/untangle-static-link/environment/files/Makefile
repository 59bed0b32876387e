CC = gcc
CFLAGS = -O0 -fno-common -I.

report: main.o libfmt.a libcore.a
	$(CC) -o $@ -L. -lm -lcore -lfmt main.o

libcore.a: core/total.o
	rm -f $@
	ar rcs $@ $^

libfmt.a: fmt/show.o fmt/weight.o
	rm -f $@
	ar rcs $@ $^

clean:
	rm -f report *.a *.o */*.o
