initials: initials.c
	gcc -std=c11 -Wall -Wextra -Werror -o $@ $<
