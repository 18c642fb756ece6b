// Package text handles text that comes from outside: it reads the lines of a
// file, parses numbers, and makes what a node or a file says safe to print.
package text
