from common_fixtures import isolated_environment, model  # noqa: F401
