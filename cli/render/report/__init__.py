"""The report as one HTML file (`html`) and as Markdown (`markdown`)."""
