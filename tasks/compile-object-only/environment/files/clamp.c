int clamp(int value, int limit) {
    return value > limit ? limit : value;
}
