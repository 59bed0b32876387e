import sys

for day in range(1, int(sys.argv[1]) + 1):
    print(f"day {day}: {day * 7 % 5} mm")
