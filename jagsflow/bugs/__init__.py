"""The BUGS language, and the program that the runner takes."""
