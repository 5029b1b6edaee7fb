"""The front end for clients of the Agent Client Protocol, such as Zed and the JetBrains editors."""
