def evaluate(tokens):
    return terms(tokens)


def take(tokens, *wanted):
    return tokens.pop(0) if tokens and tokens[0] in wanted else None


def terms(tokens):
    value = factors(tokens)
    if operator := take(tokens, "+", "-"):
        right = terms(tokens)
        value = value + right if operator == "+" else value - right
    return value


def factors(tokens):
    value = power(tokens)
    while operator := take(tokens, "*", "/"):
        right = power(tokens)
        value = value * right if operator == "*" else value // right
    return value


def power(tokens):
    value = atom(tokens)
    while take(tokens, "^"):
        value **= atom(tokens)
    return value


def atom(tokens):
    if take(tokens, "-"):
        return -atom(tokens)
    if take(tokens, "("):
        value = terms(tokens)
        take(tokens, ")")
        return value
    return int(tokens.pop(0))
