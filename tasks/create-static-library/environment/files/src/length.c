int feet_to_inches(int feet) {
    return feet * 12;
}
