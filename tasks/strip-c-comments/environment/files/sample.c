int a = 1; // one
char *s = "/* kept */"; /* gone */ int b;
