"""The programs that Tandem is measured against."""
