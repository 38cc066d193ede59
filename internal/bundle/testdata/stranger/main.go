// Stranger has nothing to do with Gale.
package main

func main() {}
