"""All that imports MuJoCo, which is optional. Other modules import these only when they need to."""
