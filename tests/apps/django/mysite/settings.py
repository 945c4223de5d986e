import secrets

DEBUG = False
ALLOWED_HOSTS = ["shop.example"]
SECRET_KEY = secrets.token_urlsafe(50)
ROOT_URLCONF = "mysite.urls"
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
