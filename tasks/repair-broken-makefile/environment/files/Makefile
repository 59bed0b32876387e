CC = gcc
OBJECTS = main.o

vowels: $(OBJECTS)
    $(CC) -o vowels $(OBJECT)

%.o: %.c
	$(CC) -c $<
