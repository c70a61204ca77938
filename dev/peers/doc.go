// Package peers measures grantwire beside other libraries. It is a module of
// its own, so that they stay out of importers' module graphs.
package peers
