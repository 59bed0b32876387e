import sys

values = sorted(sys.argv[1:])
middle = len(values) // 2
print(float(values[middle]))
