def parse(query):
    print("DEBUG", query)
    return query.split("+")
MAX_TERMS = 8
