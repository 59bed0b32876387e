int hours_to_minutes(int hours) {
    return hours * 60;
}
