// Package duly builds applications that act by themselves and never lose or
// repeat a result: events fill a to-do list, an elected processor works through
// it, and what it decides is stored as events again.
//
// This package is the wiring. [Build] makes an [App] of features and a backend,
// from package dcb/sqlite for one machine or leader/cluster for several. Events
// and commands are declared with package dcb, and what acts on them with
// packages readmodel, automation and policy.
package duly
