import sys

from grammar import evaluate
from lexer import tokenize

try:
    print(evaluate(tokenize(sys.argv[1])))
except ValueError:
    print("error")
