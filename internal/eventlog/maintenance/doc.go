// Package maintenance backs up, restores, verifies and imports the files of
// package eventlog, which does not know of it.
//
// A backup or a restore is written as a draft beside its target, and takes the
// target's name only once it is whole and on disk. An import is checked into a
// scratch file before its first write. Verify only reads. All but a restore may
// run while an app uses the store.
package maintenance
