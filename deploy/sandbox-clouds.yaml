# How the nodes of docker-compose.yml reach the sandbox. Its passwords are public.
clouds:
  sandbox:
    region_name: RegionOne
    auth:
      auth_url: http://127.0.0.1:8774/identity/v3
      username: demo
      password: kiln-lab
      project_name: demo
      user_domain_name: Default
      project_domain_name: Default
