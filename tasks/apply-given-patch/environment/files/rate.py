RATE = 2
print(RATE * 100)
