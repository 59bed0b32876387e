import sys

from .order import read_lines
from .pricing import total

print(f"{total(read_lines(sys.argv[1])):.2f}")
