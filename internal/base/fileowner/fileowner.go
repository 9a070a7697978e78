// Package fileowner says who owns a file, and whether it is private to the user who runs this process.
package fileowner
