"""What users are told while a command runs, and when it fails."""
