import sys

number = int(sys.argv[1]) if len(sys.argv) > 1 else 16
print(math.isqrt(number))
