double: double.c
	gcc -DFACTOR=2 -o double double.c
