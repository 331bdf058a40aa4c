// Package admintest holds the tests of what an admin does, through the API of whole replicas.
package admintest
