// Package ownmemory reads this process's memory at an address that Go knows nothing of, such as the vDSO's.
package ownmemory
