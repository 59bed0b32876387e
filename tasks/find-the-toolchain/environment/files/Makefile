CC = board-cc

stamp: stamp.c
	$(CC) -o stamp stamp.c
