def count_to(n):
    return list(range(1, n))
