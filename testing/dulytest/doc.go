// Package dulytest tests commands, read models, automations, policies and whole
// apps in given-when-then style, with no goroutine, sleep or poll in the test.
//
// Each test runs the production steps on the test's own goroutine, against a
// real store in a temporary file and a clock that starts at [Epoch] and moves
// only when told to. A Then method is about the When before it, looks at what
// was stored, and ends the test if it does not hold.
//
// Start with [Command], [ReadModel], [Automation], [Policy] or [App]. They share
// the steps of [Scenario]. [CheckCrashes] repeats a test once for every point at
// which the process could die.
package dulytest
