// Package fleet tests envelope/sqlnonce with real drivers, databases and server
// processes. It is here so that the root module depends on no driver.
package fleet
