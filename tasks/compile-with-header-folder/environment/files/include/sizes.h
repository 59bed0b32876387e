#define PER_BOX 12
