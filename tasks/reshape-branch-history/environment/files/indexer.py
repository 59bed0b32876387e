def index(text):
    return text.lower().split()
