name: mtest
