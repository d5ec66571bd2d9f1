"""From FASTQ to named clusters."""
