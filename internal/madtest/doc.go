// Package madtest holds the tests that every attribute of the module goes
// through: its layout against libibmad's, its codec against its layout, and its
// freedom from allocation. It also holds those that every exported type goes
// through: how it prints, that it shows no key, and that it comes back from
// JSON. It has no code but tests.
//
// Each package with attributes has a test file here that calls register.
package madtest
