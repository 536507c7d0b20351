# A web server that takes a moment to start, and that stops once the load balancer has let it go.
trap 'wget -q -O /dev/null "http://$BALANCER/release"; exit' TERM
mkdir /www
hostname >/www/index.html
sleep 1
httpd -f -p 8080 -h /www &
wait
