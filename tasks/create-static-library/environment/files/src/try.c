int feet_to_inches(int feet);

int main(void) {
    return feet_to_inches(1) != 12;
}
