// Package dcb is Duly's vocabulary: events and their tags, queries, folds that
// turn events into state, and commands whose consistency boundary is whatever
// they loaded (a Dynamic Consistency Boundary).
//
// Applications declare events ([Payload]), folds ([NewFold]) and commands
// ([Command]). [Store] and its requests are the contract of a backend; most
// programs never call it.
package dcb
