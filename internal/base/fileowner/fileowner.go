// Package fileowner says whether a file is private to the user who runs this process.
package fileowner
