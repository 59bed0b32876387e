#ifndef SHARED_H
#define SHARED_H

int calls;

inline int square(int n) {
    return n * n;
}

void show(int n);
int total(int n);
int weight(int n);
int root(int n);

#endif
