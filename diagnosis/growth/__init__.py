"""What grew between the dumps: `finding` what grew, and `joining` it into suspects."""
