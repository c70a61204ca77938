// Package approvals tests package approval with real processes and databases. It
// is here so that the root module depends on no driver.
package approvals
