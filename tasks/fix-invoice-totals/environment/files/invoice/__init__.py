"""Works out invoice totals. See RULES.md."""
