
// ---- Network ----

@id("agent-hosts")
@reason("The running agent needs its own hosts, over HTTPS.")
permit (principal, action, resource is Host)
when { resource.agent_host && resource.port == 443 };

@id("package-registries")
@reason("Your package managers download from it.")
permit (principal, action, resource is Host)
when { resource.registry };
