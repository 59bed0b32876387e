all: manual.out index.out

%.out: %.txt
	sort $< > $@

clean:
	rm -f manual.out index.out

.PHONY: all clean
